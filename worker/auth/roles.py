"""What each role may do."""

from enum import StrEnum
from typing import NamedTuple

from schemas.errors import Forbidden
from schemas.labels import Role


class Right(StrEnum):
    READ = "read claims"
    REVIEW = "assess, upload or appeal"
    INSPECT = "read the audit log and payments"
    SUPERVISE = "settle escalations, pay or change the policy"
    ADMINISTER = "manage users or erase data"


RIGHTS = {
    Role.AUDITOR: {Right.READ, Right.INSPECT},
    Role.AGRONOMIST: {Right.READ, Right.REVIEW},
    Role.SUPERVISOR: {Right.READ, Right.REVIEW, Right.INSPECT, Right.SUPERVISE},
    Role.ADMIN: set(Right),
}


class User(NamedTuple):
    id: int
    name: str
    role: Role

    def may(self, right: Right) -> bool:
        return right in RIGHTS[self.role]

    def require(self, right: Right) -> None:
        if not self.may(right):
            raise Forbidden(f"The {self.role} role may not {right}.")


def roles_with(right: Right) -> list[Role]:
    return [role for role, rights in RIGHTS.items() if right in rights]
