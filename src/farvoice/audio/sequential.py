"""libsndfile's decoder, made to move only when told to."""

import soundfile


class Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks after every read, which is slow in FLAC and spoils samples in MP3."""
        return False

    def seeks_exactly(self) -> bool:
        return super().seekable() and self.format not in ("OGG", "MP3")
