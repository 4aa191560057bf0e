"""The local page of `tfcount demo`. Only `routes` needs the extra."""
