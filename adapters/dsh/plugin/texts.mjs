// The few sentences that only DSH needs. All others come from the engine.

const TEXTS = {
  command: [
    'Compaction at idle moments: show its status, request one, or turn it off',
    '空闲时压缩：查看状态、立即安排或关闭',
  ],
  usage: [
    'Use /autocompact with status, now, off or on.',
    '用法：/autocompact 后接 status、now、off 或 on。',
  ],
  starting: ['idlecompact is still starting. Try again in a moment.', 'idlecompact 仍在启动，请稍后再试。'],
  outage: [
    'idlecompact stopped: {}. DSH carries on while it is restarted. If this lasts, run `idlecompact dsh doctor`.',
    'idlecompact 已停止：{}。DSH 照常运行，并会重启它。如未恢复，请运行 `idlecompact dsh doctor`。',
  ],
  compacting: [
    'Compacting the context. A message sent now will wait for it.',
    '正在压缩上下文。现在发送的消息会等它完成。',
  ],
  typed: [
    'Not compacted. What you typed was not sent to the model: {}',
    '未压缩。你输入的内容没有发送给模型：{}',
  ],
};

/**
 * @param {Language} language
 * @param {keyof typeof TEXTS} key
 * @param {string} [value]
 */
export function say(language, key, value = '') {
  return TEXTS[key][language === 'zh' ? 1 : 0].replace('{}', () => value);
}
