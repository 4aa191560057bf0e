"""Moves files to and from TensorFlow's in-memory file system, without the code under test."""

import uuid

import tensorflow as tf


def new_url():
    return f"ram://{uuid.uuid4().hex}"


def upload(folder):
    url = new_url()
    for file in filter(lambda entry: entry.is_file(), folder.rglob("*")):
        tf.io.gfile.makedirs(f"{url}/{file.parent.relative_to(folder)}".removesuffix("/."))
        tf.io.gfile.copy(str(file), f"{url}/{file.relative_to(folder)}")
    return url


def contents(folder):
    """The bytes of each file under a local folder or a URL, hidden ones too."""
    files = (f"{parent}/{name}" for parent, _, names in tf.io.gfile.walk(str(folder)) for name in names)
    return {file.removeprefix(f"{folder}/"): tf.io.gfile.GFile(file, "rb").read() for file in files}
