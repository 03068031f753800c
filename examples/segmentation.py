"""Segment a photograph from a few scribbles, and check the result against scikit-image.

Each pixel is a node, joined to the pixels beside it by a weight that falls with their difference
in colour. A pixel then takes the class whose scribbles a random walk from it most likely reaches
first (Grady 2006). Run it with a file name to save the picture.
"""

import sys

import numpy as np
from scipy import sparse
from skimage import data, segmentation

from sparse_clgc import harmonic

BETA = 3000  # how firmly a change of colour stops the walk


def pixel_graph(image, beta):
    """Make the weights W that scikit-image's `random_walker` uses."""
    height, width, n_channels = image.shape
    scale = beta / (10 * image.std() * np.sqrt(n_channels))

    def weigh(step):
        return np.exp(-scale * np.einsum("ijk,ijk->ij", step, step)) + 1e-10

    across = np.pad(weigh(np.diff(image, axis=1)), [(0, 0), (0, 1)]).ravel()[:-1]
    down = weigh(np.diff(image, axis=0)).ravel()
    offsets = [-width, -1, 1, width]
    return sparse.diags_array([down, across, across, down], offsets=offsets, format="csr")


def segment(image, scribbles, beta=BETA):
    """Give each pixel a class from 1. `scribbles` has a class on some pixels, and 0 elsewhere."""
    rows = np.flatnonzero(scribbles)
    is_of_class = scribbles.ravel()[rows, None] == np.arange(1, scribbles.max() + 1)
    chances = harmonic(pixel_graph(image, beta), rows, is_of_class, tol=1e-6)
    return 1 + chances.argmax(axis=1).reshape(scribbles.shape)


def scribbled_photograph():
    """Return a cup of coffee (by Rachel Michetti, CC0), with strokes on four of its parts."""
    image = data.coffee() / 255
    scribbles = np.zeros(image.shape[:2], int)
    scribbles[20:380, 20:24] = scribbles[20:380, 560:564] = scribbles[6:10, 20:560] = 1  # table
    scribbles[380:384, 20:110] = scribbles[380:384, 470:560] = 1
    scribbles[190:290, 110:114] = scribbles[140:240, 452:456] = 2  # saucer
    scribbles[348:352, 190:290] = scribbles[120:124, 125:160] = 2
    scribbles[394:398, 110:470] = 1
    scribbles[48:52, 240:340] = scribbles[222:226, 240:320] = scribbles[80:140, 186:190] = 3  # cup
    scribbles[140:144, 230:350] = scribbles[112:116, 250:330] = 4  # coffee
    return image, scribbles


def draw(image, scribbles, classes, path):
    from matplotlib.figure import Figure

    colours = np.array([[0, 0, 0], [0, 114, 178], [0, 158, 115], [240, 228, 66], [204, 121, 167]])
    colours = colours / 255
    marked = np.where(scribbles[..., None] > 0, colours[scribbles], image)
    tinted = 0.4 * image.mean(axis=2, keepdims=True) + 0.6 * colours[classes]
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, picture, title in zip(
        figure.subplots(1, 2), (marked, tinted), ("Scribbles", "A class for every pixel")
    ):
        axes.imshow(picture)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    image, scribbles = scribbled_photograph()
    classes = segment(image, scribbles)
    direct = segmentation.random_walker(image, scribbles, BETA, mode="bf", channel_axis=-1)
    agreement = np.mean(classes == direct)
    print(f"{agreement:.3%} of {classes.size:,} pixels have the class of a direct solve")
    assert agreement > 0.999
    if sys.argv[1:]:
        draw(image, scribbles, classes, sys.argv[1])
