// How every kernel starts and ends. It defines `work`, and `main` takes it through a relay if it has a part in one.
//
// A barrier lets the whole GPU run empty before the next level starts. In a relay, that level's workgroups start early
// and wait for a counter, which each workgroup of the level before raises as it ends. See gpu/compile/relay.py.
//
// A kernel that can load its weights meanwhile defines AWAITS_LATER, and calls `awaitOperands` itself. It does so once,
// in all its threads, before it writes anything or reads a tensor that may be FRESH.

#extension GL_KHR_memory_scope_semantics : require

// How many workgroups to wait for; the counter that they raise; and the one that this workgroup raises, unless it is 0.
SPECIALISED(AWAITED, 115) SPECIALISED(AWAITED_COUNTER, 116) SPECIALISED(OWN_COUNTER, 117)

// These follow the overflow flag, as gpu/run/status.py lays them out.
layout(binding = 7) coherent buffer Counters { uint counters[]; };
const int STALLED = 1, COUNTER_WORDS = 32;
const int MOST_POLLS = 1 << 19;  // roughly a tenth of a second

uint peek(int word) { return atomicLoad(counters[word], gl_ScopeDevice, 0, 0); }

void meet() { controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease); }

// Vulkan does not promise that the awaited workgroups ever get their turn. So a wait ends in any case, and tells the host.
// No fence follows it. That would only empty the core's cache, which the loads of FRESH tensors go past anyway.
void awaitOperands() {
    if (AWAITED == ZERO) return;
    if (gl_LocalInvocationID.x == 0u) {
        for (int polls = 1; peek(param(AWAITED_COUNTER) * COUNTER_WORDS) < uint(param(AWAITED)); polls++) {
            if ((polls & 255) != 0) continue;
            if (polls == MOST_POLLS) counters[STALLED] = 1u;
            if (polls == MOST_POLLS || peek(STALLED) != 0u) break;
        }
    }
    meet();
}

void handOver() {
    if (OWN_COUNTER == ZERO) return;
    if (param(OWN_COUNTER) == 0) return;
    meet();
    if (gl_LocalInvocationID.x == 0u)
        atomicAdd(counters[param(OWN_COUNTER) * COUNTER_WORDS], 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
}

void work();

void main() {
#ifndef AWAITS_LATER
    awaitOperands();
#endif
    work();
    handOver();
}
