"""What would these documents cost with each current text model?

python examples/compare_models.py [FOLDER]
"""

import sys
from pathlib import Path

import voyage_tok

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "corpus" / "handbook"
documents = [path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.md"))]

vo = voyage_tok.Client()
print(f"{'model':<16}{'tokens':>8}{'dollars':>14}{'by Batch API':>14}")
for model in vo.models():
    if model.kind == "embedding" and model.status == "current":
        chunks = [chunk for text in documents for chunk in vo.split(text, model.name, 512)]
        now = vo.estimate(chunks, model.name, input_type="document")
        later = vo.estimate(chunks, model.name, input_type="document", batch_api=True)
        print(
            f"{model.name:<16}{now.usage['total_tokens']:>8,}{now.cost:>14.8f}{later.cost:>14.8f}"
        )
