"""The keys that differ from the paper's settings for SoftCount and UpDown."""


def get_config():
    return {"head": "example>SharedCount", "head_options": {"sharpness": 8.0}}
