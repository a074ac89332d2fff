"""JSON routes, under /api."""

from cropclaim.web.api import claims, intake, operations, payments, photos, review

ROUTERS = [module.router for module in (intake, claims, review, photos, payments, operations)]
