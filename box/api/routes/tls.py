from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.auth.tls import Tls
from box.models.access import Certificate, CustomCertificate
from box.models.base import trim_secret

routes = Routes()


@routes.add("GET /api/tls", Role.OWNER)
async def show_certificate(context: RequestContext, tls: Tls) -> Certificate:
    """Return the TLS certificate that the API presents."""
    return tls.certificate


@routes.add("PUT /api/tls", Role.OWNER)
async def supply_certificate(
    context: RequestContext, body: CustomCertificate, tls: Tls
) -> Certificate:
    """Use a custom certificate for new connections."""
    pem = f"{trim_secret(body.certificate)}\n{trim_secret(body.key)}\n"
    await tls.install_certificate(pem.encode(), context.caller.name)
    return tls.certificate


@routes.add("DELETE /api/tls", Role.OWNER)
async def withdraw_certificate(context: RequestContext, tls: Tls) -> Certificate:
    """Restore the self-signed certificate. Idempotent."""
    await tls.remove_certificate(context.caller.name)
    return tls.certificate
