"""ImageJ's own ij.jar, to check ROIs against."""

import shutil
import subprocess
from pathlib import Path

import pytest

JAR = Path("/usr/share/java/ij.jar")  # Debian's libij-java


def imagej(command, path):
    """The words of each line that tests/Rois.java prints."""
    if not (JAR.exists() and shutil.which("java")):
        pytest.skip("needs Java, and ImageJ as Debian's libij-java")
    words = ["java", "-Djava.awt.headless=true", "-cp", JAR, Path(__file__).with_name("Rois.java"), command, path]
    return [line.split() for line in subprocess.check_output(words, text=True).splitlines()]
