"""Tells the files that hold pictures and are not read: cameras' RAW files, videos, and some others."""

import re
from pathlib import PurePath

RAW = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mdc .mef .mos .mrw .nef .nrw .orf .ori .pef "
    ".raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
).split()
VIDEOS = (
    ".360 .3g2 .3gp .asf .avi .dv .flv .h264 .h265 .insv .lrv .m2t .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .ogv .qt .ts .vob .webm .wmv"
).split()
UNREAD = ".czi .dcm .exr .fits .jxl .lif .nd2 .psd .tga".split()
IS_RAW = "a camera's RAW file, which is not read. Export it as JPEG or TIFF."
IS_VIDEO = "a video, which is not read. Save the frames to count as JPEG or PNG."
HEAD_BYTES = 16

_RAW_HEAD = re.compile(rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|....ftypcrx |\0MRM|FOVb", re.DOTALL)
_VIDEO_HEAD = re.compile(
    rb"....(?:ftyp(?:iso[m2-6]|mp4|qt  |3g|M4V|avc1|XAVC)|moov)|RIFF....AVI |\x1aE\xdf\xa3", re.DOTALL
)


def why_unread(name: str, head: bytes) -> str:
    """Goes by the name too, since many RAW files are TIFFs whose first picture is a small preview."""
    suffix = PurePath(name).suffix.lower()
    if suffix in RAW or _RAW_HEAD.match(head):
        return IS_RAW
    return IS_VIDEO if suffix in VIDEOS or _VIDEO_HEAD.match(head) else ""
