export async function preparePairing(form) {
  const isPairingPage = location.pathname === "/pair";
  const currentUrl = location.pathname + location.search;
  if (!isPairingPage) form.dataset.then = currentUrl;
  if (location.hash) {
    if (isPairingPage) form.elements.code.value = location.hash.slice(1);
    history.replaceState(null, "", currentUrl);
  }
  const platform = /iPhone|iPad|Android|Mac|Windows/.exec(navigator.userAgent)?.[0];
  form.elements.device.value ||= platform ?? "Computer";
  // A link from another site or app arrives without the cookie, though the browser has one.
  if (!isPairingPage && (await fetch("/api/me")).ok) location.replace(currentUrl);
}
