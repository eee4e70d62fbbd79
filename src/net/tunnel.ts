// A CommonJS package, whose names survive the build only in a static import.
export { HttpsProxyAgent } from 'https-proxy-agent';
