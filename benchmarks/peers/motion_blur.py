"""Motion blur of 3 to 7 pixels on 224-pixel RGB images, in memory."""

import numpy as np

PEER = ["albumentations==2.0.8"]
GOALS = {"motion blur, 5,000 images, one thread": 1, "motion blur, 5,000 images, all cores": 1}

IMAGES, SIDE, CHUNK = 5_000, 224, 50


def prepared():
    import cv2

    cv2.setNumThreads(1)
    return np.random.default_rng(0).integers(256, size=(CHUNK, SIDE, SIDE, 3), dtype=np.uint8)


def ours(case):
    from errorladder._core.parallel import map_in_order
    from errorladder._synthesis.choices import choices
    from errorladder._synthesis.recipe import transformed

    images = prepared()
    recipe = choices({"image": "image"}, f"motion_blur={3 / SIDE}:{7 / SIDE}").fixed

    def blur(start):
        for seed, image in enumerate(images, start):
            transformed(image, recipe, seed)

    spread = map if "one thread" in case else map_in_order
    return lambda: list(spread(blur, range(0, IMAGES, CHUNK)))


def peer(case):
    """The peer has one thread in both cases: it leaves the cores to its caller."""
    from albumentations import MotionBlur

    images, blur = prepared(), MotionBlur(blur_limit=(3, 7), p=1)

    def blur_all():
        for number in range(IMAGES):
            blur(image=images[number % CHUNK])

    return blur_all
