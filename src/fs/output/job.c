/* The driver's side of a job's output. */
#include "fs/output/committer.h"

#include "base/log.h"
#include "fs/hadoop_conf.h"

#include <sys/random.h>

enum { TICKET_VERSION = 2 };

#define OLD_API "org.apache.hadoop.mapred."
#define NEW_API "org.apache.hadoop.mapreduce.lib.output."

struct vk_output {
    vk_output_job job;
    vk_conf hadoop;
    char *folder, *prefix, *tag;
    vk_buf ticket;
    VK_VEC(vk_pending_part) parts;
    vk_strmap added; /* The names of the pending parts. */
    bool begun, committed, damaged;
};

bool vk_output_spec_of_class(const char *class_name, vk_output_spec *spec, vk_error *err)
{
    static const struct {
        const char *name;
        vk_output_format format;
        bool new_api;
    } classes[] = {
        {OLD_API "TextOutputFormat", VK_OUTPUT_TEXT, false},
        {NEW_API "TextOutputFormat", VK_OUTPUT_TEXT, true},
        {OLD_API "SequenceFileOutputFormat", VK_OUTPUT_SEQUENCE, false},
        {NEW_API "SequenceFileOutputFormat", VK_OUTPUT_SEQUENCE, true},
    };
    for (size_t i = 0; i < VK_COUNT(classes); i++) {
        spec->format = classes[i].format;
        spec->new_api = classes[i].new_api;
        if (strcmp(class_name, classes[i].name) == 0) return true;
    }
    return vk_fail(err, VK_UNSUPPORTED,
                   "the output format %s needs Java, which Vonk does not run: it has Hadoop's "
                   "TextOutputFormat and SequenceFileOutputFormat",
                   class_name);
}

static void encode_job(const vk_output_job *job, vk_buf *out)
{
    vk_buf_put_u8(out, TICKET_VERSION);
    vk_buf_put_string(out, job->folder);
    vk_buf_put_u64(out, job->id);
    vk_buf_put_u8(out, job->merges);
    vk_buf_put_varint(out, job->format);
    vk_buf_put_varint(out, job->codec);
    vk_buf_put_string(out, job->prefix);
    vk_buf_put_varint(out, job->key_kind);
    vk_buf_put_varint(out, job->value_kind);
    vk_buf_put_string(out, job->separator);
}

bool vk_output_job_decode(vk_bytes ticket, vk_output_job *job, vk_error *err)
{
    vk_cursor in = vk_cursor_over(ticket);
    if (vk_read_u8(&in) != TICKET_VERSION) vk_cursor_fail(&in);
    job->folder = vk_read_string(&in);
    job->id = vk_read_u64(&in);
    job->merges = vk_read_u8(&in);
    job->format = (vk_output_format)vk_read_at_most(&in, VK_OUTPUT_FORMAT_COUNT - 1);
    job->codec = (vk_codec)vk_read_at_most(&in, VK_CODEC_COUNT - 1);
    job->prefix = vk_read_string(&in);
    job->key_kind = (vk_writable_kind)vk_read_at_most(&in, VK_WRITABLE_KIND_COUNT - 1);
    job->value_kind = (vk_writable_kind)vk_read_at_most(&in, VK_WRITABLE_KIND_COUNT - 1);
    job->separator = vk_read_string(&in);
    return (!in.failed && vk_store_of(job->folder)) ||
           vk_fail(err, VK_CORRUPT, "the description of a job's output is damaged");
}

char *vk_output_part_name(const vk_output_job *job, uint32_t partition)
{
    return vk_format("%s%05u%s", job->prefix, partition,
                     job->format == VK_OUTPUT_TEXT ? vk_codec_extension(job->codec) : "");
}

bool vk_output_mark_success(const vk_output_job *job, const char *folder, vk_error *err)
{
    if (!vk_conf_bool(job->conf, VK_SET_MARK_SUCCESS)) return true;
    char *path = vk_fs_join(folder, "_SUCCESS");
    bool ok = vk_fs_write(job->conf, path, (vk_bytes){0}, err);
    free(path);
    return ok;
}

bool vk_output_unmark_success(const vk_output_job *job, vk_error *err)
{
    if (!job->merges) return true;
    char *path = vk_fs_join(job->folder, "_SUCCESS");
    bool ok = vk_store_of(path)->remove(job->conf, path, false, err);
    free(path);
    return ok;
}

static bool choose_codec(vk_output_job *job, const char *name, vk_error *err)
{
    if (!name && vk_conf_bool(job->conf, VK_SET_OUTPUT_COMPRESS)) {
        name = vk_conf_text(job->conf, VK_SET_OUTPUT_CODEC);
        if (!name) name = "deflate";
    }
    if (name && !vk_codec_named(name, &job->codec, err)) return false;
    /* Output is for Hadoop to read, so it takes Hadoop's framings. */
    if (job->codec == VK_CODEC_LZ4) job->codec = VK_CODEC_HADOOP_LZ4;
    if (job->codec == VK_CODEC_SNAPPY) job->codec = VK_CODEC_HADOOP_SNAPPY;
    return job->codec != VK_CODEC_LZF ||
           vk_fail(err, VK_UNSUPPORTED, "lzf is for event logs: Hadoop could not read such output");
}

static bool choose_prefix(vk_output *output, bool new_api, vk_error *err)
{
    const char *key = vk_settings[VK_SET_OUTPUT_BASENAME].key;
    const char *name = new_api ? vk_conf_text(&output->hadoop, VK_SET_OUTPUT_BASENAME) : "part";
    if (strchr(name, '/')) return vk_fail(err, VK_INVALID, "%s must not have a slash", key);
    output->job.prefix = output->prefix = vk_format("%s-%s", name, new_api ? "r-" : "");
    return true;
}

static bool check_folder(vk_output_job *job, vk_error *err)
{
    vk_file_info found;
    if (!vk_fs_stat(job->conf, job->folder, &found, err)) return err->code == VK_NOT_FOUND;
    free(found.path);
    job->merges = found.is_folder && !vk_conf_bool(job->conf, VK_SET_VALIDATE_OUTPUT);
    return job->merges ||
           vk_fail(err, VK_EXISTS, "Output directory %s already exists", job->folder);
}

static bool begin(vk_output *output, const vk_output_spec *spec, vk_error *err)
{
    output->folder = vk_fs_qualify_data(&output->hadoop, spec->path, err);
    const char *separator = vk_conf_text(&output->hadoop, VK_SET_OUTPUT_SEPARATOR);
    bool pickles = spec->format == VK_OUTPUT_PICKLES;
    output->tag = spec->tag ? vk_strdup(spec->tag) : NULL;
    vk_output_job *job = &output->job;
    *job = (vk_output_job){
        .conf = &output->hadoop,
        .folder = output->folder,
        .format = spec->format,
        .key_kind = pickles ? VK_WRITABLE_NULL : spec->key_kind,
        .value_kind = pickles ? VK_WRITABLE_BYTES : spec->value_kind,
        .separator = separator ? separator : "\t",
        .tag = output->tag,
    };
    VK_ASSERT(getentropy(&job->id, sizeof job->id) == 0);
    if (!job->folder || !choose_codec(job, spec->codec, err) ||
        !choose_prefix(output, spec->new_api, err) || !check_folder(job, err))
        return false;
    encode_job(job, &output->ticket);
    output->begun = vk_store_of(job->folder)->committer->begin(job, err);
    return output->begun || vk_error_wrap(err, "cannot write to %s", job->folder);
}

vk_output *vk_output_begin(const vk_conf *conf, const vk_output_spec *spec, vk_error *err)
{
    vk_error own;
    vk_output *output = VK_NEW(vk_output);
    if (vk_hadoop_conf(conf, &output->hadoop, &own) && begin(output, spec, &own)) return output;
    *err = own;
    vk_output_free(output);
    return NULL;
}

vk_bytes vk_output_ticket(const vk_output *output)
{
    return vk_buf_bytes(&output->ticket);
}

void vk_output_add(vk_output *output, vk_bytes receipt)
{
    vk_cursor in = vk_cursor_over(receipt);
    const char *name = vk_read_string(&in);
    uint64_t attempt = vk_read_varint(&in);
    vk_bytes commit_data = vk_read_bytes(&in);
    output->damaged |= in.failed;
    if (in.failed || vk_strmap_put(&output->added, name, output)) return;
    VK_PUSH(&output->parts, (vk_pending_part){vk_strdup(name), attempt});
    vk_buf_put(&VK_LAST(&output->parts).commit_data, commit_data.data, commit_data.size);
}

bool vk_output_commit(vk_output *output, vk_error *err)
{
    vk_error own;
    const vk_output_job *job = &output->job;
    const vk_committer *committer = vk_store_of(job->folder)->committer;
    output->committed =
        output->damaged ? vk_fail(&own, VK_CORRUPT, "a task's receipt is damaged")
                        : committer->commit(job, output->parts.items, output->parts.count, &own);
    return vk_error_unless(output->committed, &own, err) ||
           vk_error_wrap(err, "cannot commit the output %s", job->folder);
}

void vk_output_free(vk_output *output)
{
    if (!output) return;
    vk_error err;
    if (output->begun &&
        !vk_store_of(output->folder)->committer->clean_up(&output->job, output->committed, &err))
        vk_log(VK_LOG_WARN, "uncommitted parts of the output %s may remain: %s", output->folder,
               err.message);
    VK_EACH (part, &output->parts) {
        free(part->name);
        vk_buf_free(&part->commit_data);
    }
    VK_VEC_FREE(&output->parts);
    vk_strmap_free(&output->added);
    vk_buf_free(&output->ticket);
    vk_conf_free(&output->hadoop);
    free(output->folder);
    free(output->prefix);
    free(output->tag);
    free(output);
}
