"""How close an answer is to its reference: BLEU and METEOR by NLTK, ROUGE-L by TorchMetrics, and BERTScore."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from assaybook.base.checks import whole_number
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights
from assaybook.base.progress import progress

BATCH = 32  # pairs


def text_metrics(
    given: Sequence[str], answers: Sequence[str], scorer: str | Path, layer: int
) -> dict[str, np.ndarray]:
    """The paper's four measures for each pair. BERTScore is the recall, at that `layer` of the `scorer`."""
    if not all(map(find_spec, ("nltk", "torchmetrics"))):
        raise InputError("scoring answers needs pip install 'assaybook[models]'")
    recall = bert_recall(given, answers, scorer, layer)
    return {"BERTScore": recall, "METEOR": meteor(given, answers), **overlaps(given, answers)}


def overlaps(given: Sequence[str], answers: Sequence[str]) -> dict[str, np.ndarray]:
    """Sentence BLEU-4 with Chen and Cherry's first smoothing, and the F measure of ROUGE-L on stems."""
    from nltk import wordpunct_tokenize as words
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from torchmetrics.functional.text import rouge_score

    pairs, smoothing = list(zip(given, answers, strict=True)), SmoothingFunction().method1
    bleu = [sentence_bleu([words(known)], words(said), smoothing_function=smoothing) for said, known in pairs]
    rouge = [
        rouge_score(*pair, use_stemmer=True, rouge_keys="rougeL")["rougeL_fmeasure"].item() for pair in pairs
    ]
    return {"BLEU": np.array(bleu, float), "ROUGE-L": np.array(rouge)}


def meteor(given: Sequence[str], answers: Sequence[str]) -> np.ndarray:
    """METEOR, which also matches stems and WordNet's synonyms."""
    from nltk import wordpunct_tokenize as words
    from nltk.translate.meteor_score import single_meteor_score

    pairs = zip(given, answers, strict=True)
    try:
        return np.array([single_meteor_score(words(known), words(said)) for said, known in pairs])
    except LookupError:  # NLTK opens WordNet at the first word that no stem matches
        raise InputError("METEOR needs WordNet; run `python -m nltk.downloader wordnet`") from None


def bert_recall(
    given: Sequence[str], answers: Sequence[str], scorer: str | Path, layer: int, *, device: str | None = None
) -> np.ndarray:
    """BERTScore's recall: the mean, over the reference's tokens, of the best cosine with a token of the answer given.

    The marks that open and close a text do not count, and no token scores below 0, as in TorchMetrics. That
    library is not called, because it sorts the two sides of a batch by length and so mispairs them.
    """
    with loading(scorer) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(scorer, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            scorer, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    require_weights(scorer, (key for key in report["missing_keys"] if "pooler." not in key))
    if whole_number(layer, "layer") > model.config.num_hidden_layers:
        raise InputError(f"{str(scorer)!r} has {model.config.num_hidden_layers} layers, not {layer}")
    model.float().eval().to(choose_device(device))

    found: list[float] = []
    for start in progress(range(0, len(given), BATCH), "BERTScore"):
        pairs = zip(given[start : start + BATCH], answers[start : start + BATCH], strict=True)
        tokens = tokenizer(
            [text for pair in pairs for text in pair], padding=True, truncation=True, return_tensors="pt"
        )
        with torch.no_grad():
            states = model(**tokens.to(model.device), output_hidden_states=True).hidden_states[layer].cpu()
        is_real = tokens["attention_mask"].cpu() > 0
        texts = [text[real][1:-1] for text, real in zip(states, is_real, strict=True)]
        found += map(_recall, texts[0::2], texts[1::2], strict=True)
    return np.array(found)


def _recall(said: torch.Tensor, known: torch.Tensor) -> float:
    """From the states of the tokens of an answer and of its reference, each (tokens, width)."""
    if not len(said):
        return 0.0
    cosines = torch.nn.functional.normalize(known) @ torch.nn.functional.normalize(said).T
    return cosines.amax(dim=1).clamp(min=0).mean().item()
