// The files of choose-cores. `cores` is the ledger, which anyone can read. `identity` is the mark, which
// tells a step that no job is moved. docs/architecture.md says how they are used.
#pragma once

#include <memory>
#include <optional>

#include "coremap/ledger.h"
#include "spool/spool.h"

namespace pinfold {

std::string ledger_text(const CoreLedger& ledger);
// Nothing where the text is damaged, or in a format that this release does not know.
std::optional<CoreLedger> parse_ledger(std::string_view text);

std::optional<CoreLedger> read_ledger(const Spool& spool);
// Without the jobs that have ended.
std::optional<CoreLedger> read_running_ledger(const Spool& spool);

// The rest throw Error.
void write_ledger(const Spool& spool, const CoreLedger& ledger);
// The lock is held until the returned file is closed.
std::unique_ptr<File> lock_ledger(const Spool& spool, std::chrono::milliseconds patience);

bool has_identity_mark(const Spool& spool);
void draft_identity_mark(const Spool& spool);
void place_identity_mark(const Spool& spool);
void remove_identity_mark(const Spool& spool);

}  // namespace pinfold
