"""Builds tfcount. `configs/` is top-level in the repository and installs as `tfcount.configs`."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent

setup(
    name="tfcount",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "tfcount/__init__.py").read_text(encoding="utf-8"))[0],
    description="Interpretable counting in photographs, in TensorFlow and Keras",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[*find_packages(include=["tfcount", "tfcount.*"]), "tfcount.configs"],
    package_dir={"tfcount": "tfcount", "tfcount.configs": "configs"},
    package_data={"tfcount": ["py.typed"], "tfcount.models": ["shipped/*/*"]},
    entry_points={"console_scripts": ["tfcount = tfcount.cli.main:main"]},
    install_requires=[
        "absl-py>=2.1",
        "filelock>=3.13",
        "huggingface_hub>=1.0",
        "inflect>=7.0",
        "keras>=3.11,<3.16",  # The releases that the layers and the checkpoints are tested under
        "ml-collections>=1.0",
        "numpy>=1.26",
        "pillow>=11.3",  # The first whose wheels read AVIF
        "pillow-heif>=1.0",
        "pycocotools>=2.0.8",
        "safetensors>=0.4",
        "tensorboard>=2.20",
        "tensorflow>=2.20",
        "tqdm>=4.66",
    ],
    extras_require={"dev": ["build", "hypothesis", "import-linter", "mypy", "pytest", "ruff", "types-tqdm"]},
    classifiers=[
        "Intended Audience :: Science/Research",
        "Programming Language :: Python :: 3",
        "Topic :: Scientific/Engineering :: Image Recognition",
        "Typing :: Typed",
    ],
)
