"""The files that hold pictures, and are not read."""

RAW = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .raw "
    ".rw2 .rwl .sr2 .srf .srw .x3f"
).split()
VIDEOS = ".3gp .asf .avi .flv .lrv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .webm .wmv".split()
UNREAD = ".czi .dcm .exr .fits .jxl .lif .nd2 .psd .tga".split()
