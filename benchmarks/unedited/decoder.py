"""Decode conditions and a rating from made-up brain images:  python decoder.py [IMAGES]"""

import sys

import numpy as np
from nibabel import Nifti1Image
from nilearn.decoding import Decoder, DecoderRegressor

n_images = int(sys.argv[1]) if sys.argv[1:] else 900
random = np.random.default_rng(0)
conditions, voxels = np.arange(n_images) % 3, random.normal(size=(14, 14, 14, n_images))
voxels[:3, :3, :3] += 0.35 * random.normal(size=(3, 3, 3, 3))[..., conditions]
images, mask = Nifti1Image(voxels, np.eye(4)), Nifti1Image(np.ones((14, 14, 14), "i1"), np.eye(4))
scores = []
for decoder in (Decoder("svc_l2"), Decoder("svc_l1"), DecoderRegressor("svr")):
    decoder.set_params(mask=mask, cv=3, n_jobs=2, screening_percentile=100).fit(images, conditions)
    scores.append(np.mean(list(decoder.cv_scores_.values())))
print(type(decoder.estimator_).__module__)
print(*scores)
