# This package holds only YAML files.
