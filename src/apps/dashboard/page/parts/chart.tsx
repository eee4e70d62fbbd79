import type { JSX } from 'preact';
import type { Period } from '../../protocol.js';
import { moment } from '../format.js';

const HEIGHT = 40;
const STEP = 10;

interface Props {
  readonly label: string;
  readonly figure: string;
  readonly periods: readonly Period[];
  value(period: Period): number;
  format?(value: number): string;
  readonly tone?: 'bad';
}

export function Chart({ label, figure, periods, value, format = String, tone }: Props): JSX.Element {
  const peak = Math.max(0, ...periods.map(value));
  return (
    <figure class="card chart">
      <figcaption>
        <small>{label}</small>
        <strong>{figure}</strong>
      </figcaption>
      <svg
        viewBox={`0 0 ${periods.length * STEP} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${label} over time`}
      >
        {periods.map((period, at) => {
          const height = Math.max(1, (value(period) / (peak || 1)) * HEIGHT);
          return (
            <rect
              key={period.start}
              class={value(period) ? tone : 'none'}
              x={at * STEP + 1}
              y={HEIGHT - height}
              width={STEP - 2}
              height={height}
            >
              <title>{`${moment(period.start)}: ${format(value(period))}`}</title>
            </rect>
          );
        })}
      </svg>
      <small>Peak: {format(peak)}</small>
    </figure>
  );
}
