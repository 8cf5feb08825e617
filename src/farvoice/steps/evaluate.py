"""Measure a file of scores, farvoice's or another toolkit's, and print a table with 95% intervals.

--key FILE       trials with labels: a published list, or a table of model, test and label
--utt2spk FILE   each test's true speaker, in place of labels or to resample by
--det FILE       also draw the DET curve, as PDF or PNG
--ratios true    the scores are natural log-likelihood ratios: also give Cllr
"""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.report.evaluation import Evaluation, MeasureOptions
from farvoice.report.labels import label_scores
from farvoice.report.tables import estimate_fields
from farvoice.settings import SeedOptions, ThresholdOptions


def run(
    scores: Path,
    measure: MeasureOptions,
    threshold: ThresholdOptions,
    random: SeedOptions,
    *,
    key: Path | None = None,
    utt2spk: Path | None = None,
    det: Path | None = None,
    ratios: bool = False,
) -> None:
    if det and (det.exists() or det.suffix.lower() not in (".pdf", ".png", ".svg")):
        raise FarvoiceError(f"--det {det}: give the name of a new .pdf, .png or .svg file")
    evaluation = Evaluation(label_scores(scores, key, utt2spk), random.seed)
    evaluation.identification()
    curve, _ = evaluation.verification(measure.p_target, threshold.false_accept, ratios)
    if curve is None:
        raise FarvoiceError(f"{key or utt2spk}: measures need both target and impostor trials")
    print("metric\tvalue\tlow\thigh\tn")
    for name, estimate in evaluation.measures.items():
        print(name, *estimate_fields(estimate), sep="\t")
    if det:
        from farvoice.report.figures import Plot, draw

        draw(Plot("det", scores.name, "det", {scores.name: {scores.name: curve}})).savefig(det)
