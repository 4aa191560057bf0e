"""The models of *Interpretable Counting for Visual Question Answering* (Trott, Xiong and Socher 2018)."""
