"""Filling in the HTML templates of this package. Every value is escaped."""

from typing import Any


def render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(loader=jinja2.PackageLoader("farvoice.report", "."), autoescape=True)
    return environment.get_template(template).render(**values)
