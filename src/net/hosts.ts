// Three questions about a host, each wider than the one before. An IPv6 address may come with or without brackets.

/** Certainly loopback, whatever a name server says. */
export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|::1|\[::1\])$/i.test(host);
}

/** Also the names that are reserved for it (RFC 6761). */
export function namesLoopback(host: string): boolean {
  return isLoopback(host) || /(?:^|.\.)localhost\.?$/i.test(host);
}

/** Also the unspecified addresses and loopback mapped into IPv6, as `URL` spells them. */
export function isThisMachine(host: string): boolean {
  return namesLoopback(host) || /^(?:0\.0\.0\.0|\[?::(?:ffff:(?:7f[\da-f]{2}:[\da-f]+|0:0))?\]?)$/.test(host);
}
