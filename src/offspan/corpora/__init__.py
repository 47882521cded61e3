"""Reading and downloading corpora, and making training data from them."""
