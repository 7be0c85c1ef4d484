"""What all estimators share."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone

from actionboe.core.docstrings import borrows, complete_docstring
from actionboe.core.errors import InputError, check_choice
from actionboe.core.fingerprint import settings_of


def _declare_new_defaults(cls: type) -> None:
    """Make ``sigma = 9`` in a subclass count: a dataclass would ignore it without an annotation."""
    annotations = inspect.get_annotations(cls)
    for name, inherited in getattr(cls, "__dataclass_fields__", {}).items():
        owner = next((base for base in cls.__mro__ if name in vars(base)), None)
        is_parameter = inherited in fields(cls)  # and not a ClassVar
        if is_parameter and owner is not None and name not in inspect.get_annotations(owner):
            value = getattr(cls, name)
            value = tuple(value) if isinstance(value, list) else value
            # A method stays one, and is then no longer a parameter.
            is_method = inspect.isfunction(value) and "self" in inspect.signature(value).parameters
            setattr(cls, name, field(default=value, init=not is_method, kw_only=inherited.kw_only))
            annotations[name] = inherited.type
    cls.__annotations__ = annotations


def _document_methods(cls: type) -> None:
    """Let a method that overrides another leave out the parameters that the other describes."""
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            overridden = [vars(base)[name] for base in cls.__mro__[1:] if name in vars(base)]
            ours = [
                each
                for each in overridden
                if getattr(each, "__module__", "").startswith("actionboe.")
            ]
            if method.__name__ == name:  # and not a user's function that is a parameter's default
                complete_docstring(method, *ours)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Stage(BaseEstimator):
    """A scikit-learn estimator whose annotated class attributes are its keyword parameters.

    A saved model keeps the parameters and the attributes that end in an underscore, so those
    hold only plain values, arrays, other stages, and lists and dicts of them.
    """

    named_parts: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """For each parameter that takes an estimator or its name, the classes by name."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _declare_new_defaults(cls)
        dataclass(cls, kw_only=True, eq=False, repr=False)
        complete_docstring(cls, *(base for base in cls.__mro__[1:] if issubclass(base, Stage)))
        _document_methods(cls)

    def __new__(cls, *_: Any, **__: Any) -> Self:
        # A dataclass copies its defaults once, so `Mine.sigma = 9` and autoreload would be ignored.
        constructor: Any = cls.__init__
        if getattr(getattr(constructor, "__code__", None), "co_filename", "") == "<string>":
            defaults = constructor.__kwdefaults__ or {}
            defaults |= {name: getattr(cls, name) for name in defaults if hasattr(cls, name)}
        return super().__new__(cls)

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Bring what a model file of an earlier format holds up to date, in place.

        The stages inside it are loaded and upgraded already.
        """

    def __sklearn_clone__(self) -> Self:
        """Clone, but keep what was set on the instance, and a user's functions themselves."""
        copy, parameters = super().__sklearn_clone__(), self.get_params(deep=False)
        for name, value in settings_of(self).items():
            # Stages are shared by their functions' identity.
            if name not in parameters or (callable(value) and not hasattr(value, "get_params")):
                setattr(copy, name, value)
        return copy

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """A subclass's own ``__init__`` may pass the inherited parameters on as keywords."""
        kinds = [each.kind for each in inspect.signature(cls.__init__).parameters.values()]
        passed_on = (
            fields(cls) if inspect.Parameter.VAR_KEYWORD in kinds and is_dataclass(cls) else ()
        )
        return sorted(
            {*super()._get_param_names(), *(each.name for each in passed_on if each.init)}
        )

    def check(self) -> None:
        """Refuse bad parameters. `fit` calls this, and so does a method before it extracts."""

    def part(self, parameter: str) -> Any:
        """Return the estimator that a parameter holds or names.

        Parameters
        ----------
        parameter : str
            One of `named_parts`, such as "extractor" or "detector".
        """
        value, choices = getattr(self, parameter), self.named_parts[parameter]
        if hasattr(value, "get_params"):
            return value
        check_choice(parameter, value, choices)
        return choices[value]()

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, and return the stage.

        Parameters
        ----------
        **parameters : any
            By name. A nested one such as ``detector__sigma`` works on a named part too.
        """
        known = self.get_params(deep=False)
        for name in parameters:
            if name.partition("__")[0] not in known:
                raise InputError(
                    f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}"
                )
        super().set_params(**{name: value for name, value in parameters.items() if name in known})
        nested = {name: value for name, value in parameters.items() if name not in known}
        for part in {name.partition("__")[0] for name in nested}:
            if part in self.named_parts:
                setattr(self, part, clone(self.part(part)))  # a copy, as grids share their values
            elif not hasattr(getattr(self, part), "set_params"):
                raise InputError(f"{part} has no parameters of its own to set")
        return super().set_params(**nested)


class Transformer(TransformerMixin, Stage, auto_wrap_output_keys=None):
    """A stage that maps each clip to something else."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **options)

    @property
    def uses_labels(self) -> bool:
        """Whether `fit` looks at the labels. Stages before the first that does can be shared."""
        return False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.uses_labels
        return tags


class Classifier(ClassifierMixin, Stage):
    """A last stage. Subclasses give `fit`, which sets ``classes_``, and `class_scores`.

    Methods and evaluation choose the class that scores highest, so a new decision rule goes in
    `class_scores`, and not in `predict`.
    """

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        """Score each clip for each of ``classes_``; higher is likelier.

        Parameters
        ----------
        X : array-like or list
            The clips, in the form that `fit` takes.
        """
        raise NotImplementedError

    @borrows(class_scores)
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """`class_scores`, or for two classes the second's lead, as scikit-learn expects."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @borrows(class_scores)
    def predict(self, X: Any) -> NDArray[Any]:
        """Give each clip the class that scores highest."""
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]
