"""What can be done to one image, clip, text or column. `catalogue` names them all."""
