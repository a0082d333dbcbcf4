from feedwright import Project, adopt, generate
from feedwright.documents.kept import with_facts
from feedwright.documents.reading import read_document
from feedwright.documents.writing import text_of


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def adopted(root):
    done = adopt(Project.open(root), handover=False)
    assert done.left_over == ()
    generate(Project.open(root))
    return root / "recipe"


def write_from_model_alone(root):
    """`generate` keeps the original's wording, which would leave a comparison nothing to find."""
    project = Project.open(root)
    before = read_document(project.meta_file.read_text(), project.meta_file.name)
    project.meta_file.write_text(text_of(with_facts(project.document, before)))
    generate(Project.open(root))
