"""Asks TF Serving about a photograph, over REST. Needs nothing but Python.

python rest_client.py http://localhost:8501/v1/models/counter street.jpg "How many people are there?"
python rest_client.py http://localhost:8501/v1/models/captioner beach.jpg
"""

import base64
import json
import sys
import urllib.request
from pathlib import Path
from typing import Any


def to_body(image: bytes, question: str | None) -> bytes:
    instance: dict[str, Any] = {"image_bytes": {"b64": base64.b64encode(image).decode()}}
    if question is not None:
        instance["question"] = question
    return json.dumps({"instances": [instance]}).encode()


def ask(url: str, image: bytes, question: str | None = None) -> dict[str, Any]:
    request = urllib.request.Request(f"{url}:predict", to_body(image, question), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)["predictions"][0]


if __name__ == "__main__":
    answer = ask(sys.argv[1], Path(sys.argv[2]).read_bytes(), *sys.argv[3:4])
    if answer["error"]:
        sys.exit(answer["error"])
    print(answer["caption"] if "caption" in answer else f"{answer['subject']}: {answer['count']}")
    print(answer["boxes"][: answer.get("count", answer.get("num_words"))])
