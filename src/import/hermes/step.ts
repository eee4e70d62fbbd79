/** One more thing that an import from Hermes brings. Without `apply`, the text says why it is left behind. */
export interface Step {
  readonly text: string;
  apply?(): Promise<void>;
}
