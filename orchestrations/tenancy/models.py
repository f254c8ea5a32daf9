"""A user belongs to a workspace through a membership, which carries the role. Teams, tokens and login links hang
on the membership, so removing someone from a workspace removes all that let them in.
"""

from typing import ClassVar, Self, TypeVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower

from orchestrations.clock import now_ms
from orchestrations.tenancy.actor import Names, Role
from orchestrations.tenancy.vault import SealedField

_Row = TypeVar("_Row", bound=models.Model, covariant=True)


class SignInRule(models.TextChoices):
    ANY = "any", "Any way of signing in"
    TWO_FACTOR = "two-factor", "Two-factor"
    SINGLE_SIGN_ON = "single-sign-on", "Single sign-on"


class Workspace(models.Model):
    slug = models.SlugField(max_length=100, unique=True)
    name = models.CharField(max_length=200)
    sign_in_rule = models.CharField(max_length=20, choices=SignInRule, default=SignInRule.ANY)
    held_since_ms = models.BigIntegerField(null=True, blank=True)  # a copy sends nothing until it is released

    def lock(self) -> None:
        """Makes writers take turns until the transaction ends. Rows that only refer to the workspace do not wait."""
        Workspace.objects.select_for_update(no_key=True).values_list("pk").get(pk=self.pk)


class WorkspaceQuerySet(models.QuerySet[_Row]):
    """Restricts a model's rows to a workspace. Use it as `objects = WorkspaceQuerySet.as_manager()`."""

    def of(self, workspace: Workspace) -> Self:
        return self.filter(workspace=workspace)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(blank=True)
    is_active = models.BooleanField(default=True)
    # A service account belongs to one workspace, whose admins make its tokens. A person belongs to none.
    home = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="+")

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        constraints = [
            # Signing in ignores case, so two people cannot differ by case alone.
            models.UniqueConstraint(Lower("username"), name="one_user_for_a_name"),
        ]


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=[(role.value, role.value) for role in Role])
    signature = models.TextField(blank=True, default="", db_default="")  # Markdown, under their replies

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_role_in_a_workspace")]


class Team(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=256)
    former_names = models.JSONField(default=list)  # which published versions and open approvals may still use
    members = models.ManyToManyField(Membership, related_name="teams")

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            # Definitions refer to a team by its name.
            models.UniqueConstraint(fields=["workspace", "name"], name="one_team_for_a_name"),
        ]

    @property
    def names(self) -> Names:
        return Names([self.name, *self.former_names])


class Token(models.Model):
    """Stands for a bearer token, of which only the digest is kept."""

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=200, blank=True)
    created_at_ms = models.BigIntegerField(default=now_ms)
    expires_at_ms = models.BigIntegerField(null=True)
    last_used_at_ms = models.BigIntegerField(null=True)
    revoked_at_ms = models.BigIntegerField(null=True)

    @property
    def has_expired(self) -> bool:
        return self.expires_at_ms is not None and self.expires_at_ms <= now_ms()


class LoginLink(models.Model):
    """Signs its member in once: using it deletes it. Only the digest of its secret is kept."""

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="login_links")
    digest = models.CharField(max_length=64, unique=True)
    expires_at_ms = models.BigIntegerField()


class Invitation(models.Model):
    """Lets whoever holds its link join, once. It goes with the admin who made it. Only its digest is kept."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="invitations")
    invited_by = models.ForeignKey(Membership, models.CASCADE, related_name="invitations")
    email = models.EmailField()  # says whom it is meant for, and never finds an account
    role = models.CharField(max_length=20)
    digest = models.CharField(max_length=64, unique=True)
    expires_at_ms = models.BigIntegerField()

    objects = WorkspaceQuerySet.as_manager()


class SignInCount(models.Model):
    """Backs Django's database cache, where allauth counts failed attempts for all processes together."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)


class AuditLine(models.Model):
    """Records one change. It names people in words, so that it outlives their membership."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="audit_lines", db_index=False)
    at_ms = models.BigIntegerField(default=now_ms)
    who = models.CharField(max_length=300)
    text = models.TextField()

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["workspace", "id"], name="audit_log_in_order")]


CONTEXT_TOKENS = 32_000


class Connection(models.Model):
    """Describes a service that steps may call, with the secret that it wants. Steps refer to it by name."""

    class Kind(models.TextChoices):
        HTTP = "http", "HTTP"
        MODEL = "model", "Model"
        MCP = "mcp", "MCP"

    class Dialect(models.TextChoices):
        COMMON = "common", "Common (vLLM, llama.cpp, Ollama, OpenRouter and most others)"
        OPENAI = "openai", "OpenAI or Azure OpenAI"
        DEEPSEEK = "deepseek", "DeepSeek"
        PLAIN = "plain", "Plain (a server with no structured output)"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="connections")
    name = models.CharField(max_length=256)
    kind = models.CharField(max_length=10, choices=Kind)
    url = models.TextField()
    sealed_secret = SealedField(default="")
    auth = models.CharField(max_length=10, default="bearer")
    header = models.CharField(max_length=256, default="")  # carries the secret where `auth` is "header"
    max_calls_at_once = models.IntegerField(null=True)
    max_calls_per_minute = models.IntegerField(null=True)
    model = models.CharField(max_length=256, default="")
    is_default = models.BooleanField(default=False)
    max_output_tokens = models.IntegerField(null=True)
    known_tools = models.TextField(default="[]", db_default="[]")  # JSON: what an MCP server listed when last tested
    context_tokens = models.IntegerField(default=CONTEXT_TOKENS, db_default=CONTEXT_TOKENS)
    sees_images = models.BooleanField(default=False, db_default=False)
    dialect = models.CharField(max_length=20, default="", db_default="")
    extra_body = models.TextField(default="{}", db_default="{}")  # a JSON object, added to each request to a model
    input_micro_usd_per_million = models.BigIntegerField(null=True)
    output_micro_usd_per_million = models.BigIntegerField(null=True)
    cached_input_micro_usd_per_million = models.BigIntegerField(null=True)  # without one, the price of other input
    updated_at_ms = models.BigIntegerField(default=now_ms)

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="one_connection_for_a_name"),
            # A step that names no model must have one answer.
            models.UniqueConstraint(
                fields=["workspace"], condition=models.Q(is_default=True), name="one_default_model"
            ),
        ]

    @property
    def has_prices(self) -> bool:
        return self.input_micro_usd_per_million is not None and self.output_micro_usd_per_million is not None


class KeyFingerprint(models.Model):
    """Tells, in one row, whether a process holds the secret key that this database was set up with."""

    id = models.SmallIntegerField(primary_key=True)
    fingerprint = models.CharField(max_length=64, db_column="digest")
