/* One attempt at one part file. */
#include "fs/output/committer.h"

#include "base/text/utf8.h"
#include "fs/hadoop_conf.h"
#include "fs/sequence.h"

enum { WRITE_SIZE = 128 << 10 };

struct vk_part {
    vk_sink counter; /* Between the codec and `stored`. */
    vk_sink *stored, *sink;
    int64_t bytes_written;
    vk_buf pending, repaired;
    vk_output_job job;
    vk_conf hadoop;
    uint8_t *ticket;
    vk_pending_part file;
    vk_sequence_writer sequence;
    bool finished;
};

static bool counter_write(vk_sink *sink, vk_bytes bytes, vk_error *err)
{
    vk_part *part = (vk_part *)sink;
    part->bytes_written += (int64_t)bytes.size;
    return part->stored->write(part->stored, bytes, err);
}

static bool counter_finish(vk_sink *sink, vk_error *err)
{
    vk_sink *stored = ((vk_part *)sink)->stored;
    return stored->finish(stored, err);
}

static void counter_close(vk_sink *sink)
{
    vk_sink_close(((vk_part *)sink)->stored);
}

static bool failed(const vk_part *part, vk_error *err)
{
    return vk_error_wrap(err, "cannot save %s/%s", part->job.folder, part->file.name);
}

static bool open_sink(vk_part *part, vk_error *err)
{
    const vk_output_job *job = &part->job;
    part->stored = vk_store_of(job->folder)->committer->open(job, &part->file, err);
    if (!part->stored) return failed(part, err);
    part->counter = (vk_sink){counter_write, NULL, counter_finish, counter_close};
    bool text = job->format == VK_OUTPUT_TEXT;
    part->sink = vk_codec_sink(text ? job->codec : VK_CODEC_NONE, &part->counter);
    part->sequence = (vk_sequence_writer){job->key_kind, job->value_kind, job->codec};
    if (!text) vk_sequence_begin(&part->sequence, &part->pending);
    return true;
}

vk_part *vk_part_open(const vk_conf *conf, vk_bytes ticket, uint32_t partition, uint64_t attempt,
                      vk_error *err)
{
    vk_output_job job;
    if (!vk_output_job_decode(ticket, &job, err)) return NULL;
    char *name = vk_output_part_name(&job, partition);
    vk_part *part = vk_part_open_named(conf, ticket, name, attempt, err);
    free(name);
    return part;
}

vk_part *vk_part_open_named(const vk_conf *conf, vk_bytes ticket, const char *name,
                            uint64_t attempt, vk_error *err)
{
    vk_part *part = VK_NEW(vk_part);
    part->ticket = vk_memdup(ticket.data, ticket.size);
    part->file.name = vk_strdup(name);
    part->file.attempt = attempt;
    part->job.conf = &part->hadoop;
    if (vk_output_job_decode((vk_bytes){part->ticket, ticket.size}, &part->job, err) &&
        vk_hadoop_conf_for(part->job.folder, conf, &part->hadoop, err) && open_sink(part, err))
        return part;
    vk_part_close(part);
    return NULL;
}

static bool send_bytes(vk_part *part, vk_bytes bytes, vk_error *err)
{
    return part->sink->write(part->sink, bytes, err) || failed(part, err);
}

static bool send_pending(vk_part *part, vk_error *err)
{
    vk_bytes pending = vk_buf_bytes(&part->pending);
    part->pending.size = 0;
    return send_bytes(part, pending, err);
}

static inline bool send_if_full(vk_part *part, vk_error *err)
{
    return VK_LIKELY(part->pending.size < WRITE_SIZE) || send_pending(part, err);
}

bool vk_part_write(vk_part *part, vk_bytes bytes, vk_error *err)
{
    VK_ASSERT(part->job.format == VK_OUTPUT_TEXT);
    if (bytes.size >= WRITE_SIZE) return send_pending(part, err) && send_bytes(part, bytes, err);
    vk_buf_put(&part->pending, bytes.data, bytes.size);
    return send_if_full(part, err);
}

bool vk_part_write_line(vk_part *part, vk_bytes line, vk_error *err)
{
    if (!vk_part_write(part, vk_utf8_repaired(line, &part->repaired), err)) return false;
    vk_buf_put_u8(&part->pending, '\n');
    return true;
}

/* A null leaves out its separator too, and a pair of them the whole line. */
static void print_pair(vk_part *part, const vk_writable *key, const vk_writable *value)
{
    bool has_key = key->kind != VK_WRITABLE_NULL, has_value = value->kind != VK_WRITABLE_NULL;
    if (has_key) vk_writable_print(key, &part->pending);
    if (has_key && has_value) vk_buf_puts(&part->pending, part->job.separator);
    if (has_value) vk_writable_print(value, &part->pending);
    if (has_key || has_value) vk_buf_put_u8(&part->pending, '\n');
}

bool vk_part_write_pair(vk_part *part, const vk_writable *key, const vk_writable *value,
                        vk_error *err)
{
    if (part->job.format == VK_OUTPUT_TEXT)
        print_pair(part, key, value);
    else if (!vk_sequence_put(&part->sequence, *key, *value, &part->pending, err))
        return failed(part, err);
    return send_if_full(part, err);
}

bool vk_part_write_pickle(vk_part *part, vk_bytes batch, vk_error *err)
{
    VK_ASSERT(part->job.format == VK_OUTPUT_PICKLES);
    if (!vk_sequence_put_pickle(&part->sequence, batch, &part->pending, err))
        return failed(part, err);
    return send_if_full(part, err);
}

bool vk_part_finish(vk_part *part, vk_buf *receipt, vk_error *err)
{
    if (!vk_sequence_end(&part->sequence, &part->pending, err)) return failed(part, err);
    if (!send_pending(part, err)) return false;
    if (!part->sink->finish(part->sink, err)) return failed(part, err);
    part->finished = true;
    vk_buf_put_string(receipt, part->file.name);
    vk_buf_put_varint(receipt, part->file.attempt);
    vk_buf_put_bytes(receipt, vk_buf_bytes(&part->file.commit_data));
    return true;
}

int64_t vk_part_bytes_written(const vk_part *part)
{
    return part->bytes_written;
}

void vk_part_close(vk_part *part)
{
    if (!part) return;
    vk_sink_close(part->sink);
    if (part->sink && !part->finished) {
        const vk_committer *committer = vk_store_of(part->job.folder)->committer;
        if (committer->discard) committer->discard(&part->job, &part->file);
    }
    vk_sequence_writer_free(&part->sequence);
    vk_buf_free(&part->pending);
    vk_buf_free(&part->repaired);
    vk_buf_free(&part->file.commit_data);
    vk_conf_free(&part->hadoop);
    free(part->file.name);
    free(part->ticket);
    free(part);
}
