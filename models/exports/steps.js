// The operations of mlpfit's steps. A block is an array of quantities, each with a value a row.
let rows;
const filled = value => new Float64Array(rows).fill(value);
const broadcast = (block, at) => {
  const values = typeof block == "number" ? [block] : block[at % block.length];
  return values instanceof Float64Array ? values : filled(values[0]);
};
const elementwise = compute => (...blocks) =>
  Array.from({length: Math.max(...blocks.map(block => block.length ?? 1))}, (_, at) => {
    const [a, b = a, c = a] = blocks.map(block => broadcast(block, at)), out = filled(0);
    for (let row = 0; row < rows; row++) out[row] = compute(a[row], b[row], c[row]);
    return out;
  });
const rowwise = compute => (block, ...options) => {
  const values = new Float64Array(block.length), out = filled(0);
  for (let row = 0; row < rows; row++) {
    for (let at = 0; at < values.length; at++) values[at] = block[at][row];
    out[row] = compute(values, ...options);
  }
  return [out];
};
const [add, subtract, multiply, divide, less, greater, greater_equal, equal, where, isnan] = [
  (a, b) => a + b, (a, b) => a - b, (a, b) => a * b, (a, b) => a / b, (a, b) => a < b,
  (a, b) => a > b, (a, b) => a >= b, (a, b) => a == b, (a, b, c) => a ? b : c, Number.isNaN,
].map(elementwise);
const [exp, log, sqrt, arcsinh, absolute, maximum, minimum] = [
  Math.exp, Math.log, Math.sqrt, Math.asinh, Math.abs, (a, b) => Math.max(a, b), (a, b) => Math.min(a, b),
].map(elementwise);
const total = block => block.map(values => [values]).reduce((a, b) => add(a, b));
const largest = block => block.map(values => [values]).reduce((a, b) => maximum(a, b));
const argmax = rowwise(values => values.indexOf(Math.max(...values)));
const sorted_mean = rowwise((values, start, stop) =>
  values.sort().reduce((sum, value, at) => at >= start && at < stop ? sum + value : sum, 0) / (stop - start));
const trimmed_mean = (block, start, stop) => start ? sorted_mean(block, start, stop) : divide(total(block), stop);
const pick = ([places], texts) => [Array.from(places, at => texts[at])];

// Nearly all the time goes into these two, so they have loops of their own and work in place.
function tanh(block) {
  for (const sums of block)
    for (let row = 0; row < sums.length; row++) sums[row] = 1 - 2 / (Math.exp(2 * sums[row]) + 1);
  return block;
}
const affine = (block, weights, biases) => weights.map((own, unit) => {
  const sums = filled(biases[unit][0]);
  for (let at = 0; at < own.length; at += 4) {
    const [a, b = a, c = a, d = a] = block.slice(at, at + 4), [p, q = 0, r = 0, s = 0] = own.slice(at, at + 4);
    for (let row = 0; row < sums.length; row++) sums[row] += p * a[row] + q * b[row] + r * c[row] + s * d[row];
  }
  return sums;
});
