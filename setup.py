"""Builds tfcount. `configs/` and `export/` are top-level in the repository, and install inside `tfcount`."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
EXTRAS = {
    "demo": ["flask>=3.1", "waitress>=3.0"],
    "meteor": ["pycocoevalcap>=1.2"],
    "proposals": ["opencv-contrib-python-headless>=4.8"],
    "tfds": ["tensorflow-datasets>=4.9.8", "importlib_resources"],  # TFDS 4.9.10 imports it, but does not list it.
}
# Not part of "dev": Beam holds protobuf and pyarrow back, and CUDA takes gigabytes.
LARGE_EXTRAS = {"beam": ["apache-beam>=2.78"], "gpu": ["tensorflow[and-cuda]"]}
TOOLS = "build hypothesis import-linter mypy pytest pytest-xdist ruff selenium types-tqdm uv".split()

setup(
    name="tfcount",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "tfcount/__init__.py").read_text(encoding="utf-8"))[0],
    description="Interpretable counting and captioning of photographs, in TensorFlow and Keras",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression="Apache-2.0",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["tfcount", "tfcount.*"]),
        *(f"tfcount.{name}" for name in find_packages(include=["configs", "configs.*", "export"])),
    ],
    package_dir={"tfcount": "tfcount", "tfcount.configs": "configs", "tfcount.export": "export"},
    package_data={
        "tfcount": ["py.typed"],
        "tfcount.saving": ["shipped/*/*"],
        "tfcount.backbones": ["*.safetensors"],
        "tfcount.text": ["*.gz"],
        "tfcount.demo": ["static/*"],
        "tfcount.counting.evaluation.report": ["*.html"],
    },
    entry_points={"console_scripts": ["tfcount = tfcount.cli.main:as_process"]},
    install_requires=[  # Each lowest version has a wheel for every Python below. scripts/check-installs tries them.
        "absl-py>=2.1",
        "defusedxml>=0.7",  # It refuses XML bombs, in Pascal VOC files and for openpyxl.
        "filelock>=3.13",
        "huggingface_hub>=1.0",
        "ijson>=3.5",
        "imagecodecs>=2025.11.11",  # TIFF's compressions, and PNG and JPEG 2000 with 16 bits of colour
        "inflect>=7.0",
        "jinja2>=3.1",
        "keras>=3.15,<3.16",  # keras-hub 0.32 needs 3.15, and does not import under 3.16.0.
        "keras-hub>=0.32,<0.33",  # A fine-tuned backbone is stored under its names for the weights.
        "matplotlib>=3.10.5",
        "ml-collections>=1.1",
        "ml-dtypes>=0.5.3,!=0.7.0",  # TensorFlow imports it, and that release takes a second over it.
        "msgspec>=0.20",
        "numpy>=2.1,<2.6",  # TensorFlow 2.22 admits more, but crashes under 1.26 and does not import under 2.6.
        "numpy>=2.3.2; python_version >= '3.14'",
        "openpyxl>=3.1",
        "pillow>=11.3",  # The first whose wheels read AVIF
        "pillow-heif>=1.1",
        "pycocotools>=2.0.10",
        "pyyaml>=6.0.3",
        "safetensors>=0.5",
        "scipy>=1.16.1",
        "tensorboard>=2.20",
        "tensorflow>=2.20,<2.23",
        "tifffile>=2025.10.16",
        "tqdm>=4.66",
    ],
    extras_require={
        **EXTRAS,
        **LARGE_EXTRAS,
        "dev": [*TOOLS, *(package for packages in EXTRAS.values() for package in packages)],
    },
    classifiers=[
        "Intended Audience :: Science/Research",
        *(f"Programming Language :: Python :: 3.{minor}" for minor in (11, 12, 13, 14)),
        "Topic :: Scientific/Engineering :: Image Recognition",
        "Typing :: Typed",
    ],
)
