"""What a user would pick instead of vesigram for cells. Run with a movie's path, it segments that."""

import sys

import numpy as np
import tifffile
from centrosome.propagate import propagate
from scipy import ndimage
from skimage import feature, filters, segmentation


def by_watershed(green, nuclei, foreground):
    return segmentation.watershed(-ndimage.distance_transform_edt(foreground), nuclei, mask=foreground)


def by_propagate(green, nuclei, foreground):
    """IdentifySecondaryObjects, with its default regularisation."""
    return propagate(ndimage.gaussian_filter(green / green.max(), 1), nuclei.astype(np.int32), foreground, 0.05)[0]


def by_cellprofiler_recipe(red, green, radius=9):
    """IdentifyPrimaryObjects by Otsu and shape, then IdentifySecondaryObjects by Li's threshold."""
    smooth = ndimage.gaussian_filter(red.astype(float), radius / 4)
    blobs = ndimage.binary_fill_holes(smooth > filters.threshold_otsu(smooth))
    depth = ndimage.distance_transform_edt(blobs)
    tops = np.zeros(blobs.shape, np.int32)
    points = feature.peak_local_max(depth, radius, threshold_abs=radius / 3, exclude_border=False)
    tops[tuple(points.T)] = np.arange(len(points)) + 1
    nuclei = segmentation.watershed(-depth, tops, mask=blobs)
    smooth = ndimage.gaussian_filter(green.astype(float), 1)
    return by_propagate(green, nuclei, ndimage.binary_fill_holes(smooth > filters.threshold_li(smooth)) | (nuclei > 0))


if __name__ == "__main__":
    for page in tifffile.TiffFile(sys.argv[1]).pages:
        by_cellprofiler_recipe(*np.moveaxis(page.asarray(), -1, 0)[:2])
