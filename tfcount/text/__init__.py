"""Text, in stock TensorFlow ops so that it runs inside an exported graph."""
