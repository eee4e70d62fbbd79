// Clients of the hub, which come and go, in both eras of the protocol.
const CALL_LIMIT_MS = 120_000;
const META = 'io.modelcontextprotocol/';
const CLIENT = { name: 'soak', version: '1' };
const STATELESS = '2026-07-28';

export function hubClients(url, token, random) {
  const sessions = [];
  let id = 0;

  async function post(method, params, headers, limitMs = CALL_LIMIT_MS) {
    const response = await fetch(url, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params }),
      signal: AbortSignal.timeout(limitMs),
    });
    // The result is the last event, where progress has made a stream of the response.
    const last = (await response.text()).trimEnd().split('\n').at(-1);
    return { ...JSON.parse(last.replace(/^data: /, '')), session: response.headers.get('mcp-session-id') };
  }

  async function inSession(params, limitMs) {
    const greeting = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: CLIENT };
    const headers = { 'mcp-session-id': sessions.pop() ?? (await post('initialize', greeting)).session };
    try {
      return await post('tools/call', params, headers, limitMs);
    } finally {
      if (random.chance(0.8)) sessions.push(headers['mcp-session-id']);
      else await fetch(url, { method: 'DELETE', headers: { ...headers, authorization: `Bearer ${token}` } });
    }
  }

  function alone(params, limitMs) {
    const about = { protocolVersion: STATELESS, clientCapabilities: {}, clientInfo: CLIENT };
    const _meta = Object.fromEntries(Object.entries(about).map(([key, value]) => [META + key, value]));
    const headers = { 'mcp-protocol-version': STATELESS, 'mcp-method': 'tools/call', 'mcp-name': params.name };
    return post('tools/call', { ...params, _meta: { ...params._meta, ..._meta } }, headers, limitMs);
  }

  /** Resolves to `answered`, `failed` or `abandoned`, or else to what went wrong. */
  return async (tag, { server, tool }, { patient = !random.chance(0.03) } = {}) => {
    const params = { name: `${server}__${tool}`, arguments: { text: tag }, _meta: { progressToken: tag } };
    try {
      const { result, error } = await random.pick([inSession, alone])(params, patient ? undefined : random.below(20));
      if (error) return `refused: ${error.message}`;
      if (result.isError) return 'failed';
      const isOwn = tool !== 'echo' || result.content[0].text.includes(`"${tag}"`);
      return isOwn ? 'answered' : `crossed: ${result.content[0].text}`;
    } catch (error) {
      return patient ? `lost: ${error.cause?.message ?? error.message}` : 'abandoned';
    }
  };
}
