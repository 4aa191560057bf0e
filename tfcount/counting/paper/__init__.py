"""The counting paper's counter: a front end makes regions and encodes the question, and a head counts."""
