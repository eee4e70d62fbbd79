/** The error that a promise rejects with. Made before the failure, it keeps that from going unhandled. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, got ${JSON.stringify(value)?.slice(0, 200)}`)),
    (error) => error,
  );
