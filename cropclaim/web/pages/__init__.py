"""The desk's pages, a module for each part of its menu."""

from cropclaim.web.pages import (
    accounts,
    claim,
    claims,
    field,
    home,
    log,
    paying,
    queue,
    reports,
    rules,
    signing_in,
    tau,
    uploads,
    users,
)

MODULES = (signing_in, home, queue, claims, claim, accounts, uploads, field, paying, reports, tau, rules, log, users)
ROUTERS = [module.router for module in MODULES]
