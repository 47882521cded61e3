"""The scores that a LightningModule logs."""
