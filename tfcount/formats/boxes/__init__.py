"""Reads labelled boxes from COCO files, YOLO folders and Pascal VOC folders."""
