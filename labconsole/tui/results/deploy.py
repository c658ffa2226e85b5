"""Asks which model to deploy and where, and does what `labconsole deploy` would."""

from functools import partial
from pathlib import Path

from labconsole.errors import LabError
from labconsole.results.variant import VariantResult
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import MessageDialog, paragraphs
from labconsole.tui.widgets.lines import plain
from labconsole.tui.widgets.still import StillInput


class DeployController(Controller):
    def ask(self, variant: VariantResult | None = None) -> None:
        from labconsole.tui.dialogs.form import Form, FormField

        path = self.session_in_view("deploy from")
        model, dataset = (variant.label, variant.first.dataset or "") if variant else ("", "")
        fields = [
            FormField(label, about, StillInput(value, plain(unset), label.lower()))
            for label, about, value, unset in (
                ("Folder", "It must be new.", f"{path.stem}-deployed", ""),
                ("Model", "A variant, as the results name it.", model, "the recommended one"),
                ("Dataset", "Needed if the session has several.", dataset, "the only one"),
            )
        ]

        def read(texts: dict[str, str]) -> tuple[str, str | None, str | None]:
            folder, model, dataset = (texts[field.name].strip() for field in fields)
            if not folder:
                raise LabError("Name a new folder.")
            return folder, model or None, dataset or None

        form = Form(f"Deploy from {path.name}", {"": fields}, read)
        self.prompts.ask(form, lambda given: self._choose(path, *given))

    def _choose(self, path: Path, folder: str, model: str | None, dataset: str | None) -> None:
        def choose() -> VariantResult:
            with self.feeds.unmeasured():
                from labconsole.deployment.choice import chosen_variant

                return chosen_variant(path, model, dataset)

        def confirm(variant: VariantResult) -> None:
            deploy = partial(self._deploy, path, folder, variant.label, dataset)
            self.prompts.once_trusted([variant.first.model], path.name, deploy)

        self.prompts.tell(self.once_unmeasured("Deploying"))
        self.jobs.start(choose, confirm)

    def _deploy(self, path: Path, folder: str, model: str, dataset: str | None) -> None:
        def work() -> str:
            with self.feeds.unmeasured():
                from labconsole.deployment.making import deploy

                status = deploy(path, folder, model=model, dataset=dataset).status()
                return "\n".join([*status.description, "", *status.next_steps(folder)])

        def show(message: str) -> None:
            self.prompts.show(MessageDialog(f"Deployed to {folder}", paragraphs(message)))

        self.jobs.start(work, show)
