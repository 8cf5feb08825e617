"""Learning the listening room from the speech of people who are not enrolled."""

from farvoice.live.answers import SiteCalibration
from farvoice.live.takes import Takes
from farvoice.store.directory import ModelDir
from farvoice.systems.gallery import Gallery
from farvoice.systems.impostors import MOST_SPEAKERS, fit_thresholds, impostor_scores

_LEAST_SECONDS = 10.0  # of speech
_THRESHOLD_SECONDS = 90  # of other people's speech; less says too little about strangers


def calibrate_site(store: ModelDir, takes: Takes, area: str) -> SiteCalibration:
    """`store` is locked."""
    takes.check_speech(_LEAST_SECONDS)
    recordings = list(takes.blocks())
    site = store.model.learn_site(recordings, area)
    model, voices = store.trained.at_site(site), store.voices()[0][:MOST_SPEAKERS]
    enough = voices and sum(take.seconds for take in takes.each) >= _THRESHOLD_SECONDS
    trials = list(impostor_scores(Gallery.of_voices(model, voices), recordings, 200, area)) if enough else []
    thresholds = fit_thresholds(model.system.names, trials)
    with store.changing():
        store.write_site(site, thresholds)
    return SiteCalibration(bool(thresholds), takes.remarks)
