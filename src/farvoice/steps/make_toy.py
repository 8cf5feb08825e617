"""Synthesise the toy corpus: data directories OUT/background, OUT/enroll and OUT/test, and OUT/lexicon.txt."""

from pathlib import Path

from farvoice.audio.files import write_audio
from farvoice.corpora import toy
from farvoice.corpora.recordings import file_utterance
from farvoice.files import write_lines
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import write_data_dir
from farvoice.settings import SeedOptions


def speak_job(prompts: list[toy.Prompt], directory: Path, seed: int) -> None:
    units = toy.lexicon(seed)
    directory.mkdir(exist_ok=True)
    for prompt in prompts:
        write_audio(directory / f"{prompt.id}.wav", toy.speak(prompt, units, seed), toy.RATE)


def run(runner: Runner, out: Path, random: SeedOptions) -> None:
    output = runner.claim(out, [], random)
    if output is None:
        return
    prompts = toy.prompts(random.seed)
    parts = runner.split(output, prompts, [len(prompt.words) for prompt in prompts])
    runner.map("speak", speak_job, parts, directory=output.file("wav"), seed=random.seed)
    for name in toy.SETS:
        in_set = [prompt for prompt in prompts if prompt.set == name]
        files = (
            file_utterance(p.id, p.speaker, output.path / "wav" / f"{p.id}.wav", " ".join(p.words)) for p in in_set
        )
        write_data_dir(output.file(name), files)
    write_lines(
        output.file("lexicon.txt"), sorted(" ".join([word, *units]) for word, units in toy.lexicon(random.seed).items())
    )
    output.labels["toy"] = True
    output.commit()
