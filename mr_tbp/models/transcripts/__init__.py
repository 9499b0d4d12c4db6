from mr_tbp.models.transcripts.model import Transcripts

__all__ = ["Transcripts"]
