"""What a trained model can be trusted with: its calibration, when it is unsure, and the same in words."""
