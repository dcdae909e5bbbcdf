"""Each study's chapters as one PDF, which Quarto sets with Typst."""

from pathlib import Path

from soundcheck.site import notebooks, quarto
from soundcheck.site.project import FILTERS, SHARED, Project, for_scripts

TYPST = {"papersize": "a4", "margin": {"x": "2.3cm", "y": "2cm"}, "fontsize": "10pt", "toc": False, "citeproc": True}
SOURCE = "_printed"  # beside the report's files, which Typst must be able to reach


def pdfs(project: Project, studies: list[str]) -> dict[str, bytes]:
    root, made = project.root, {}
    for name in studies:
        if not (pages := [page for page in project.pages if page.study and page.study.params.name == name]):
            continue  # a reproduction
        cells = []
        for front, own in (notebooks.front_matter(project.notebook(page)) for page in pages):
            cells += [notebooks.markdown(f"# {front['title']}"), *own] if "title" in front else own
        theirs = project.config.get("bibliography", [])
        options = {key: project.config[key] for key in project.config.keys() & {"lang", "csl", "execute"}}
        options |= {
            "format": {"typst": TYPST | {"include-in-header": f"{SHARED}/printed.typ"}},
            "execute": options.get("execute", {}) | {"echo": False},
            "bibliography": [f"{SHARED}/references.bib", *([theirs] if isinstance(theirs, str) else theirs)],
            "reference-section-title": "References",
            "filters": FILTERS,
            "soundcheck": for_scripts(pages[0]),
        }
        try:
            Path(root, f"{SOURCE}.ipynb").write_bytes(notebooks.as_bytes(notebooks.of_cells(cells, **options)))
            quarto.render(root, f"{SOURCE}.ipynb")
            made[f"{name}.pdf"] = Path(root, f"{SOURCE}.pdf").read_bytes()
        finally:
            for ending in "ipynb", "typ", "pdf":
                Path(root, f"{SOURCE}.{ending}").unlink(missing_ok=True)
    return made
