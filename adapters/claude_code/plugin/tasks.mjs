// What is open in Claude Code: its task list, as its tools change it, and its work in the background.

import { tasks } from './link.mjs';

export class Tasks {
  /** @type {Map<unknown, string>} */
  #listed = new Map();
  /** @type {string[]} */
  #background = [];

  /**
   * @param {ToolCall} call
   * @param {ToolResult | undefined} result
   */
  called(call, result) {
    if (call.tool === 'TaskCreate' && result?.task) {
      this.#listed.set(result.task.id, result.task.subject);
    } else if (call.tool === 'TaskUpdate' && result?.success && call.status) {
      if (call.status === 'completed' || call.status === 'deleted') this.#listed.delete(call.taskId);
      else this.#listed.set(call.taskId, call.subject ?? this.#listed.get(call.taskId) ?? `#${call.taskId}`);
    } else if (call.tool === 'TodoWrite' && !call.agentId && result?.newTodos) {
      const open = result.newTodos.filter((todo) => todo.status !== 'completed');
      this.#listed = new Map(open.map((todo) => [todo, todo.content]));
    }
  }

  /** @param {{description: string}[]} work */
  inBackground(work) {
    this.#background = work.map((each) => each.description);
  }

  event() {
    return tasks([...this.#listed.values(), ...this.#background]);
  }
}
