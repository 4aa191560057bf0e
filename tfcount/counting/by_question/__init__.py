"""The counting paper's models: an LSTM reads the whole question, and a head counts among object proposals."""
