// The Wgmma family's ways from a warpgroup's sums to memory. A block is 64 rows by TILE_N columns.

constexpr int CONSUMERS = TILE_M / 64 / BLOCKS;
constexpr int STAGING_BYTES = 2 * STAGED_COLUMNS * 128;

// In a block, sum number 4 j + 2 down + right of a thread is at row() + 8 down and column() + 8 j + right.
struct consumer {
    float sums[BLOCKS][TILE_N / 2];
    int warpgroup;
    // LDS of this warpgroup's own, and which half of it the next tensor store uses.
    char *staging;
    unsigned half;

    static DEVICE int row(unsigned thread) { return thread % 128 / 32 * 16 + thread % 32 / 4; }
    static DEVICE int column(unsigned thread) { return thread % 4 * 2; }
    DEVICE int first_row(int block) const { return (warpgroup * BLOCKS + block) * 64; }

    DEVICE void store(const tensile_args &args, const tensile_maps &maps, const tile &at) {
        if (at.rows <= first_row(0) || at.columns <= 0) return;
        if (args.split > 1) return store_singly(partial_destination(args, at), at);
        auto to = final_destination(args, at.row, at.column, at.batch);
        if (STORE_COLUMNS > 0 && maps.has_d && !to.reads_c()) return store_boxes(maps.d, at, to.alpha);
        if ((sizeof(element_d) == 4 || TILE_N <= 16) && !to.reads_c()) return store_singly(to, at);
        store_staged(to, at);
    }

    // Eight lanes fill a 32-byte sector with single-precision values, so those need not go through LDS.
    template <class T> DEVICE void store_singly(const destination<T> &to, const tile &at) const {
        int thread = fresh_thread_index(), top = first_row(0) + row(thread), left = column(thread);
        UNROLLED for (int index = 0; index < TILE_N / 4; index++) {
            int across = left + index / 2 * 8 + index % 2;
            T *line = to.in_d(top, across);
            UNROLLED for (int part = 0; part < 2 * BLOCKS; part++) {
                int down = part / 2 * 64 + part % 2 * 8;
                T made = to.result(sums[part / 2][index / 2 * 4 + part % 2 * 2 + index % 2], 0, 0, 0);
                if (top + down < at.rows && across < at.columns) line[down] = made;
            }
        }
    }

    // Hands STAGED_COLUMNS at a time to the copy engine, which writes them while the next tile is multiplied.
    DEVICE void store_boxes(const tensile_tensor_map &map, const tile &at, float alpha) {
        unsigned thread = fresh_thread_index() % 128, lane = thread % 32;
        unsigned own = (lane / 16 * 8 + lane % 8) * 128 + ((thread / 32 * 2 + lane / 8 % 2) ^ lane % 8) * 16;
        UNROLLED for (int block = 0; block < BLOCKS; block++)
            UNROLLED for (int first = 0; first < TILE_N; first += STAGED_COLUMNS) {
                unsigned buffer = lds_address(staging) + half;
                half ^= STAGING_BYTES / 2;
                if (thread == 0) await_stores<1>();
                warpgroup_barrier(warpgroup);
                UNROLLED for (int across = first; across + 16 <= least(first + STAGED_COLUMNS, TILE_N); across += 16) {
                    const float *of = &sums[block][across / 2];
                    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                                 ::"r"(buffer + own + (across - first) * 128), "r"(pair(of, alpha)), "r"(pair(of + 2, alpha)),
                                 "r"(pair(of + 4, alpha)), "r"(pair(of + 6, alpha)) : "memory");
                }
                asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
                warpgroup_barrier(warpgroup);
                if (thread != 0) continue;
                UNROLLED for (int across = first; across < least(first + STAGED_COLUMNS, TILE_N); across += STORE_COLUMNS + !STORE_COLUMNS)
                    store_box(map, (int)at.row + first_row(block), (int)at.column + across, at.batch, buffer + (across - first) * 128);
                asm volatile("cp.async.bulk.commit_group;");
            }
    }

    static DEVICE unsigned pair(const float *values, float alpha) {
        unsigned both;
        if (TYPE_D == HALF)
            asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(alpha * values[0]), "f"(alpha * values[1]));
        else
            asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(alpha * values[0]), "f"(alpha * values[1]));
        return both;
    }

    // Takes any alignment and any beta.
    DEVICE void store_staged(const destination<element_d> &to, const tile &at) const {
        constexpr int STRIDE = 68, COLUMNS = STAGED_COLUMNS / 2, ROUNDS = (TILE_N + COLUMNS - 1) / COLUMNS;
        int thread = fresh_thread_index() % 128;
        float *own = (float *)staging + column(thread) * STRIDE + row(thread);
        ROLLED for (int round = 0; round < BLOCKS * ROUNDS; round++) {
            int top = first_row(round / ROUNDS), first = round % ROUNDS * COLUMNS;
            if (top >= at.rows || first >= at.columns) continue;
            warpgroup_barrier(warpgroup);
            UNROLLED for (int known = 0; known < BLOCKS * ROUNDS; known++) {
                if (known != round) continue;
                int start = known % ROUNDS * COLUMNS / 2;
                UNROLLED for (int index = 0; index < least(COLUMNS / 2, TILE_N / 2 - start); index++)
                    own[(index / 4 * 8 + index % 2) * STRIDE + index / 2 % 2 * 8] = sums[known / ROUNDS][start + index];
            }
            warpgroup_barrier(warpgroup);
            staged_block block = {(float *)staging, top, at.rows - top, first, least(COLUMNS, at.columns - first)};
            store_block<64, 128, COLUMNS / 2, STRIDE, 1, 0>(to, block, thread);
        }
    }
};
