"""From an image in any form to upright uint8 RGB."""
