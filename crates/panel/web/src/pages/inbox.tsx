import { blocked, waiting } from "../attention.ts";
import { Empty } from "../parts/notice.tsx";
import { approvals } from "../store.ts";
import { ApprovalCard, BlockedCard } from "../task/asking.tsx";

export function Inbox() {
  return (
    <main class="page">
      <h1>Inbox</h1>
      {approvals.value.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
      {blocked.value.map((terminal) => (
        <BlockedCard key={terminal.id} terminal={terminal} />
      ))}
      {waiting.value === 0 && (
        <Empty title="Nothing needs you">
          <p>Approvals and agents' questions appear here.</p>
        </Empty>
      )}
    </main>
  );
}
