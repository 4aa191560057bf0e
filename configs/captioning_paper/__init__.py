"""The models of *Areas of Attention for Image Captioning* (Pedersoli, Lucas, Schmid and Verbeek 2017)."""
