"""The published ECG methods, as scikit-learn parts and named recipes. See docs/methods.md.

Docstrings cite four texts by these short names:

- survey: "Individual identification via electrocardiogram analysis", and through it the authors named.
- multilead-evolved-cnn: Sepahvand and Abdali-Mohammadi, doi:10.1016/j.bspc.2021.102766.
- running-statistics: "Bio-metric authentication with electrocardiogram (ECG) by
  considering variable signals".
- umap-stacking: "ECG Identification Based On Nonlinear Manifold Learning".

In every part, `fs` is the rows' sampling rate and `random_state` the seed. A `wavelet` is one of PyWavelets'.

Departures that hold for every method: beats come from biofuse's front end, at 250 Hz and below 47 Hz unless a
cut says otherwise, and amplitudes are relative to the QRS complex, since a recorder's gain is not known.
"""
